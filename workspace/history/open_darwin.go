package history

// isOpenForWriting cannot tell here, where no writes are recorded either.
func isOpenForWriting(string) bool { return true }
