package shell

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Arithmetic is followed only over numbers: bash evaluates a variable's text as an
// expression, and a[$(command)] is one.

var someInteger = word{kind: opaque, integer: true}

func (w word) isInteger() bool {
	_, err := strconv.Atoi(w.text)
	return w.integer || w.known() && err == nil
}

func isNumber(value word) bool {
	_, err := strconv.ParseFloat(value.text, 64)
	return value.known() && err == nil && strings.Trim(value.text, "+-.0123456789") == ""
}

// calculate follows (( )) or a part of a counting loop, which may assign. The
// expression may be nil.
func (a *analysis) calculate(expression syntax.ArithmExpr, at state) state {
	if list, ok := expression.(*syntax.BinaryArithm); ok && list.Op == syntax.Comma {
		return a.calculate(list.Y, a.calculate(list.X, at))
	}
	after := at
	for _, here := range at.dirStates() {
		for _, name := range a.arithmetic(expression, here, true) {
			a.checkVariable(name)
			// An error, such as a division by zero, leaves the variable as it was.
			after = after.with(name, someInteger)
			if !setsToConstant(expression) {
				after = after.join(at)
			}
		}
	}
	return after
}

func setsToConstant(expression syntax.ArithmExpr) bool {
	assignment, ok := expression.(*syntax.BinaryArithm)
	if !ok || assignment.Op != syntax.Assgn {
		return false
	}
	value, ok := assignment.Y.(*syntax.Word)
	if !ok {
		return false
	}
	number, err := strconv.Atoi(value.Lit())
	return err == nil && strconv.Itoa(number) == value.Lit()
}

// arithmetic returns the variables that an expression assigns to. Unless mayAssign is set,
// an assignment makes the script uncertain. The expression may be nil.
func (a *analysis) arithmetic(expression syntax.ArithmExpr, here dirState, mayAssign bool) (assigned []string) {
	var operands []syntax.ArithmExpr
	var target syntax.ArithmExpr
	switch x := expression.(type) {
	case nil:
	case *syntax.Word:
		a.aborted = a.aborted.join(here.state())
		a.operand(a.single(x, here), here)
	case *syntax.ParenArithm:
		operands = append(operands, x.X)
	case *syntax.UnaryArithm:
		operands = append(operands, x.X)
		if x.Op == syntax.Inc || x.Op == syntax.Dec {
			target = x.X
		}
	case *syntax.BinaryArithm:
		operands = append(operands, x.Y)
		if x.Op != syntax.Assgn {
			operands = append(operands, x.X)
		}
		if operator := x.Op.String(); strings.HasSuffix(operator, "=") && !oneOf(operator, "== != <= >=") {
			target = x.X
		}
	default:
		a.mayEvaluate("it has arithmetic that cannot be followed")
		a.findCommands(x, here.state())
	}
	if name, ok := target.(*syntax.Word); ok && mayAssign && syntax.ValidName(name.Lit()) {
		assigned = append(assigned, name.Lit())
	} else if target != nil {
		a.mayEvaluate("it has arithmetic that assigns")
		a.findCommands(target, here.state())
	}
	for _, operand := range operands {
		assigned = append(assigned, a.arithmetic(operand, here, mayAssign)...)
	}
	return assigned
}

// operand takes a number, or the name of a variable that holds one.
func (a *analysis) operand(value word, here dirState) {
	if value.known() && syntax.ValidName(value.text) {
		value = a.variable(value.text, here)
	}
	if !value.isInteger() {
		a.mayEvaluate("it does arithmetic on text, which can run commands")
	}
}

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
	case len(args) == 3 && args[1].known() && oneOf(args[1].text, fileComparisons):
		c.read(args[0], Names)
		c.read(args[2], Names)
	case len(args) == 3 && args[1].known() && oneOf(args[1].text, "= == != "+numberTests):
	default:
		c.evaluates = true
		c.refuse("makes a test that cannot be followed")
	}
}

func (c *call) unaryTest(operator string, operand word) {
	switch {
	case oneOf(operator, fileTests):
		c.read(operand, Names)
	case oneOf(operator, "! -n -z"), operator == "-v" && operand.known() && syntax.ValidName(operand.text):
	default:
		c.evaluates = true
		c.refuse("uses %s", operator)
	}
}

// condition follows what stands between [[ and ]].
func (a *analysis) condition(expression syntax.TestExpr, here dirState) word {
	c := &call{analysis: a, dirState: here}
	switch x := expression.(type) {
	case *syntax.Word:
		return a.single(x, here)
	case *syntax.ParenTest:
		a.condition(x.X, here)
	case *syntax.UnaryTest:
		c.unaryTest(x.Op.String(), a.condition(x.X, here))
	case *syntax.BinaryTest:
		operator := x.Op.String()
		for _, operand := range []word{a.condition(x.X, here), a.condition(x.Y, here)} {
			switch {
			case oneOf(operator, numberTests):
				a.operand(operand, here)
			case oneOf(operator, fileComparisons):
				c.read(operand, Names)
				// In a regular expression, the parser takes <( ) for text.
			case x.Op == syntax.TsReMatch && (strings.Contains(operand.text, "<(") || strings.Contains(operand.text, ">(")):
				c.evaluates = true
				c.refuse("has a pattern that may run a command")
			}
		}
	}
	if c.why != "" {
		a.uncertain("a test %s", c.why)
	}
	return word{kind: opaque}
}
