package viewer

import (
	"cmp"
	"slices"

	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

// damagedSpans returns when a goroutine's records are lost to damage, in a trace that ends at end.
func damagedSpans(g *trace.Goroutine, end uint64) []records.Span {
	var holes []records.Span
	for i, b := range g.Blocks {
		if b.Damaged {
			hole := records.Span{From: b.End, To: end}
			if i+1 < len(g.Blocks) {
				hole.To = g.Blocks[i+1].Start
			}
			holes = append(holes, hole)
		}
	}
	return holes
}

// bands returns the holes in view, joined where less than a pixel parts them.
func (x *index) bands(holes []records.Span, view span, pixel float64) []span {
	var list []span
	for _, hole := range holes {
		if s := (span{x.time(hole.From), x.time(hole.To)}); s.overlaps(view) {
			list = append(list, s)
		}
	}
	slices.SortFunc(list, func(a, b span) int { return cmp.Compare(a.Start, b.Start) })
	joined := []span{}
	for _, s := range list {
		if n := len(joined); n > 0 && float64(s.Start-joined[n-1].End) < pixel {
			joined[n-1] = joined[n-1].join(s)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// A mutedBand is a stretch in which the same functions were not traced.
type mutedBand struct {
	span
	Count int      `json:"count"`
	Names []string `json:"names"` // the first few
}

func (s *Server) mutedSpan(m records.MutedSpan) span {
	return span{s.time(max(m.From, s.trace.Start)), s.time(min(m.To, s.trace.End))}
}

// mutedBands cuts the view wherever a function was muted or unmuted, but at most once in a few pixels.
func (s *Server) mutedBands(view span, width int) []mutedBand {
	const named, narrowest = 6, 4
	var muted []records.MutedSpan
	var cuts []int64
	for _, m := range s.trace.Lacks.Muted {
		if in := s.mutedSpan(m); in.overlaps(view) {
			in = in.clip(view)
			muted, cuts = append(muted, m), append(cuts, in.Start, in.End)
		}
	}
	slices.Sort(cuts)
	bands, least := []mutedBand{}, max(view.ticks()/uint64(width)*narrowest, 1)
	inBand := make(map[uint32]int)
	for from, to := 0, 1; to < len(cuts); to++ {
		band := mutedBand{span: span{cuts[from], cuts[to]}}
		if band.ticks() < least && to < len(cuts)-1 {
			continue
		}
		covered := never
		for _, m := range muted {
			if in := s.mutedSpan(m); in.Start < band.End && band.Start < in.End {
				if covered = covered.join(in); inBand[m.ID] == to {
					continue
				}
				if inBand[m.ID], band.Count = to, band.Count+1; band.Count <= named {
					band.Names = append(band.Names, s.function(m.ID).Short)
				}
			}
		}
		if from = to; band.Count > 0 {
			band.span = band.clip(covered)
			bands = append(bands, band)
		}
	}
	return bands
}
