package outside

// For tests that send a worker what Kamaji never would.
type Request = request

var (
	RunTool   = runTool
	AddressOf = addressOf
)
