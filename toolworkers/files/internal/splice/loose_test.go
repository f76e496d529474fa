package splice

import "testing"

func TestGapsOfAnotherWidth(t *testing.T) {
	for _, c := range []struct{ text, old, replacement, want string }{
		{"A = 1\r\nRETRIES = 3\r\n", "RETRIES  = 3", "RETRIES  = 7", "A = 1\r\nRETRIES = 7\r\n"},
		{"\tID   int\n\tName string\n", "\tID int\n\tName string", "\tID int64\n\tName string", "\tID   int64\n\tName string\n"},
		{"x  = 10\n", "x = 1", "x = 2", ""},
		{"a  = 1\na   = 1\n", "a = 1", "a = 2", ""},
		{"ab\n", "a b", "c", ""},
	} {
		got, err := Apply(c.text, Edit{Old: c.old, New: c.replacement})
		if got.Text != c.want || (err == nil) != got.Loose {
			t.Errorf("%+v gave %+v and %v", c, got, err)
		}
	}
}
