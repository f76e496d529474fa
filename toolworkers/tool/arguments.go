package tool

import "encoding/json"

// Arguments are a call's arguments before they are checked, each as it was written.
type Arguments map[string]json.RawMessage

// Has reports whether an argument is given.
func (a Arguments) Has(name string) bool { return a[name] != nil && string(a[name]) != "null" }

// Text returns an argument if it is a string, and otherwise "".
func (a Arguments) Text(name string) (text string) {
	_ = json.Unmarshal(a[name], &text)
	return text
}

// Set gives an argument a value.
func (a Arguments) Set(name string, value any) { a[name] = encode(value) }

// SetDefault is Set for an argument that is not given.
func (a Arguments) SetDefault(name string, value any) {
	if !a.Has(name) {
		a.Set(name, value)
	}
}

// Rename gives an argument another name, and reports whether it did. It leaves
// both alone if that name is taken.
func (a Arguments) Rename(from, to string) bool {
	if !a.Has(from) || a.Has(to) {
		return false
	}
	a[to] = a[from]
	delete(a, from)
	return true
}

// JSON returns the arguments as an object.
func (a Arguments) JSON() json.RawMessage { return encode(a) }

// encode is for values that always have a JSON form.
func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}
