package logwriter

// framePointerBias is how far below a frame's stack pointer its frame pointer can lie.
const framePointerBias = 0

func probeLeaf() //nolint:unused // stubs call it
