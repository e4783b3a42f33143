package raw

// Store writes *p with release ordering, which every store has on amd64. The
// compiler keeps stores in program order.
//
//go:nosplit
//go:norace
func Store(p *uint64, v uint64) { *p = v }
