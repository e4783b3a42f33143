package viewer

import (
	"context"
	"sync"

	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// A row is one function's figures, as `contrail account` has them.
type row struct {
	*function
	Func       uint32  `json:"func"`
	Count      uint64  `json:"count"`
	Incomplete uint64  `json:"incomplete"`
	Total      float64 `json:"total"`
	Self       float64 `json:"self"`
	Min        uint64  `json:"min"`
	Median     uint64  `json:"median"`
	P90        uint64  `json:"p90"`
	P99        uint64  `json:"p99"`
	Max        uint64  `json:"max"`
	Muted      bool    `json:"muted"`
}

// An account is the rows of the calls that were running in a range.
type account struct {
	Rows  []row    `json:"rows"`
	Notes []string `json:"notes"` // what they leave out
}

// accounts remembers the account of the whole trace and that of the latest range.
type accounts struct {
	sync.Mutex
	byRange map[span]*account
}

// functions answers with the account of a range of time.
func (s *Server) functions(ctx context.Context, p *params) (any, error) {
	in := p.span(always)
	s.accounts.Lock()
	defer s.accounts.Unlock()
	if a := s.accounts.byRange[in]; a != nil || p.err != nil || ctx.Err() != nil {
		return a, ctx.Err()
	}
	var filter trace.Filter
	if in != always {
		in := in.clip(s.window)
		filter.From, filter.To = s.trace.Start+uint64(in.Start), max(s.trace.Start+uint64(max(in.End, 0)), 1)
	}
	sums := report.NewAccount(s.trace, filter, false)
	a := &account{Rows: []row{}, Notes: append([]string{}, report.Lacks(s.trace, filter, &sums.Calls)...)}
	for _, r := range sums.Rows {
		a.Rows = append(a.Rows, row{s.function(r.ID), r.ID, r.Count, r.Incomplete, r.Sum, r.Self, r.Min, r.Median, r.P90, r.P99, r.Max, r.Muted})
	}
	s.accounts.byRange = map[span]*account{always: s.accounts.byRange[always], in: a}
	return a, nil
}
