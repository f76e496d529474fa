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
func (a *analysis) calculate(expression syntax.ArithmExpr, at place) place {
	if list, ok := expression.(*syntax.BinaryArithm); ok && list.Op == syntax.Comma {
		return a.calculate(list.Y, a.calculate(list.X, at))
	}
	after := at
	for _, here := range at.spots() {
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

// arithmetic returns the variables that an expression assigns to, which is a doubt
// unless it may. The expression may be nil.
func (a *analysis) arithmetic(expression syntax.ArithmExpr, here spot, mayAssign bool) (assigned []string) {
	var operands []syntax.ArithmExpr
	var target syntax.ArithmExpr
	switch x := expression.(type) {
	case nil:
	case *syntax.Word:
		a.aborted = a.aborted.join(here.place())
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
		if operator := x.Op.String(); strings.HasSuffix(operator, "=") && !among(operator, "== != <= >=") {
			target = x.X
		}
	default:
		a.doubtEvaluation("it has arithmetic that cannot be followed")
		a.within(x, here.place())
	}
	if name, ok := target.(*syntax.Word); ok && mayAssign && syntax.ValidName(name.Lit()) {
		assigned = append(assigned, name.Lit())
	} else if target != nil {
		a.doubtEvaluation("it has arithmetic that assigns")
		a.within(target, here.place())
	}
	for _, operand := range operands {
		assigned = append(assigned, a.arithmetic(operand, here, mayAssign)...)
	}
	return assigned
}

// operand takes a number, or the name of a variable that holds one.
func (a *analysis) operand(value word, here spot) {
	if value.known() && syntax.ValidName(value.text) {
		value = a.variable(value.text, here)
	}
	if !value.isInteger() {
		a.doubtEvaluation("it does arithmetic on text, which can run commands")
	}
}
