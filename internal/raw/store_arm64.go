package raw

// Store writes *p with release ordering.
//
//go:noescape
func Store(p *uint64, v uint64)
