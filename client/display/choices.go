package display

// Choice is one value of a setting.
type Choice struct{ Value, About string }

// Profiles lists the profiles that a user can choose.
func Profiles() []Choice {
	return []Choice{
		{"read-only", "reads; all else is denied"},
		{"ask", "reads; asks for all else"},
		{"dev", "also edits, and sandboxed commands"},
		{"production", "only what a rule allows"},
		{"unrestricted", "everything, with no sandbox"},
	}
}

// Efforts lists how hard a model can be asked to think.
func Efforts() []Choice {
	return []Choice{
		{"none", "no reasoning"}, {"low", "quick and cheap"}, {"medium", "balanced"},
		{"high", "for hard problems"}, {"max", "all that the model has"},
	}
}
