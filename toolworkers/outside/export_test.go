package outside

// For tests that ask a worker what Kamaji never would.
type Question = question

var Endpoint = endpoint
