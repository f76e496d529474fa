package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	fileTests       = "-a -b -c -d -e -f -g -h -k -p -r -s -u -w -x -G -L -N -O -S"
	fileComparisons = "-nt -ot -ef"
	numberTests     = "-eq -ne -lt -le -gt -ge"
)

// test takes only the forms whose operator is certain: test -v 'a[$(command)]' runs it.
func (c *call) test(bracket bool) {
	args := c.args
	if bracket && len(args) > 0 {
		args = args[:len(args)-1]
	}
	if len(args) > 1 && args[0].is("!") {
		args = args[1:]
	}
	c.only(func(w word) bool { return w.kind == literal || w.kind == opaque })
	switch {
	case len(args) < 2:
	case len(args) == 2 && args[0].known():
		c.unaryTest(args[0].text, args[1])
	case len(args) == 3 && args[1].known() && among(args[1].text, fileComparisons):
		c.read(args[0], Names)
		c.read(args[2], Names)
	case len(args) == 3 && args[1].known() && among(args[1].text, "= == != "+numberTests):
	default:
		c.evaluates = true
		c.refuse("makes a test that cannot be followed")
	}
}

func (c *call) unaryTest(operator string, operand word) {
	switch {
	case among(operator, fileTests):
		c.read(operand, Names)
	case among(operator, "! -n -z"), operator == "-v" && operand.known() && syntax.ValidName(operand.text):
	default:
		c.evaluates = true
		c.refuse("uses %s", operator)
	}
}

// condition follows what stands between [[ and ]].
func (a *analysis) condition(expression syntax.TestExpr, here spot) word {
	c := &call{analysis: a, spot: here}
	switch x := expression.(type) {
	case *syntax.Word:
		return a.single(x, here)
	case *syntax.ParenTest:
		a.condition(x.X, here)
	case *syntax.UnaryTest:
		c.unaryTest(x.Op.String(), a.condition(x.X, here))
	case *syntax.BinaryTest:
		for _, operand := range []word{a.condition(x.X, here), a.condition(x.Y, here)} {
			switch operator := x.Op.String(); {
			case among(operator, numberTests):
				a.operand(operand, here)
			case among(operator, fileComparisons):
				c.read(operand, Names)
			case x.Op == syntax.TsReMatch && hidesSubstitution(operand.text):
				c.evaluates = true
				c.refuse("has a pattern that may run a command")
			}
		}
	}
	if c.why != "" {
		a.doubt("a test %s", c.why)
	}
	return word{kind: opaque}
}

// hidesSubstitution finds <( ) in a regular expression, where the parser takes it for text.
func hidesSubstitution(pattern string) bool {
	return strings.Contains(pattern, "<(") || strings.Contains(pattern, ">(")
}
