package patch

import "github.com/contrail/contrail/internal/plan"

// An edit is the sites of one function. Its state is 1 while they are applied.
type edit struct {
	sites []plan.Site
	state *byte
}

// span returns the offsets in the text that e covers.
func (e edit) span() (from, to int) {
	from = int(e.sites[0].At)
	for _, s := range e.sites {
		from, to = min(from, int(s.At)), max(to, int(s.At)+int(s.Size))
	}
	return from, to
}
