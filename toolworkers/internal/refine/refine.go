// Package refine adds to a tool's schema the constraints that struct tags cannot express.
package refine

import "github.com/google/jsonschema-go/jsonschema"

// Func is the Refine function of a tool's definition.
type Func func(*jsonschema.Schema)

// And applies f, then next.
func (f Func) And(next Func) Func {
	return func(s *jsonschema.Schema) {
		f(s)
		next(s)
	}
}

// Min gives arguments a minimum.
func Min(minimum float64, names ...string) Func {
	return func(s *jsonschema.Schema) {
		for _, name := range names {
			s.Properties[name].Minimum = &minimum
		}
	}
}

// Range gives an argument a minimum and a maximum.
func Range(name string, minimum, maximum float64) Func {
	return func(s *jsonschema.Schema) {
		s.Properties[name].Minimum, s.Properties[name].Maximum = &minimum, &maximum
	}
}

// Enum limits an argument to some strings.
func Enum(name string, values ...any) Func {
	return func(s *jsonschema.Schema) { s.Properties[name].Enum = values }
}
