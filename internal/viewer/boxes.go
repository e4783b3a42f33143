package viewer

import (
	"math"

	"github.com/contrail/contrail/trace"
)

// A box stands for one call, or for neighbours at one depth that are too narrow
// to tell apart. Its seq, function and state are those of the longest.
type box struct {
	span
	longest    uint64
	seq, count int
	depth      int
	function   uint32
	state      trace.State
}

func boxOf(c *call) box { return box{c.span, c.ticks(), c.Seq, 1, c.Depth, c.Func, c.State} }

func (b *box) addCall(c *call) {
	if b.span, b.count = b.join(c.span), b.count+1; c.ticks() > b.longest {
		b.longest, b.seq, b.function, b.state = c.ticks(), c.Seq, c.Func, c.State
	}
}

// rowOf keeps incomplete calls in rows of their own, so that no box hides one.
func rowOf(depth int, state trace.State) int {
	if state.Complete() {
		return 2 * depth
	}
	return 2*depth + 1
}

// boxWidth is the pixels below which calls share a box.
const boxWidth = 3

// A packer joins narrow boxes as they come, which in each row is in order of time.
type packer struct {
	screen      span
	view        span    // the screen, with a margin for panning
	pixel       float64 // in ticks
	top, bottom int     // the depths on the screen: from top, below bottom
	sought      *query

	filled []float64 // by depth: the ticks on the screen that calls take
	last   []box     // by row, from top
	out    []int64
	seen   map[uint32]bool // functions
}

func (p *packer) addCall(c *call) {
	b := boxOf(c)
	p.add(&b)
}

func (p *packer) add(b *box) {
	if !b.overlaps(p.view) {
		return
	}
	if b.overlaps(p.screen) {
		p.fill(b)
	}
	if b.depth < p.top || b.depth >= p.bottom {
		return
	}
	last := &p.last[rowOf(b.depth-p.top, b.state)]
	if last.count == 0 || float64(b.End-last.Start) > boxWidth*p.pixel {
		p.emit(last)
		*last = *b
		return
	}
	// A call that the user is looking for speaks for its box, however short it is.
	takesOver := b.longest > last.longest
	if p.sought.has(b.function) != p.sought.has(last.function) {
		takesOver = p.sought.has(b.function)
	}
	whole, count := last.join(b.span), last.count+b.count
	if takesOver {
		*last = *b
	}
	last.span, last.count = whole, count
}

func (p *packer) fill(b *box) {
	if b.depth >= len(p.filled) {
		p.filled = append(p.filled, make([]float64, b.depth+1-len(p.filled))...)
	}
	p.filled[b.depth] += float64(b.clip(p.screen).ticks())
	if b.state == trace.Running || p.sought.has(b.function) {
		p.filled[b.depth] = math.Inf(1)
	}
}

// tall returns how many depths deserve a row each. Those below them hold only hairlines.
func (p *packer) tall() int {
	n := len(p.filled)
	for n > 1 && p.filled[n-1] < boxWidth*p.pixel {
		n--
	}
	return n
}

// boxFields is how many numbers emit writes.
const boxFields = 7

func (p *packer) emit(b *box) {
	if b.count > 0 {
		p.out = append(p.out, b.Start, b.End-b.Start, int64(b.depth), int64(b.function), int64(b.seq), int64(b.count), int64(b.state))
		p.seen[b.function] = true
	}
}

// pack returns a lane's boxes. It walks about budget calls at most, and returns how many.
func (p *packer) pack(x *index, l *lane, budget int) (boxes []int64, walked int) {
	p.filled, p.last, p.out = p.filled[:0], make([]box, 2*max(p.bottom-p.top, 0)), []int64{}
	// Chunks up to this many ticks long are drawn from their sums.
	coarse := boxWidth * p.pixel
	walks := func(k *chunk) bool { return k.overlaps(p.view) && float64(k.ticks()) > coarse }
	for ; ; coarse *= 1.5 {
		count := 0
		walked = 0
		for i := range l.chunks {
			if k := &l.chunks[i]; walks(k) {
				count, walked = count+1, walked+k.exits
			}
		}
		if walked <= budget || count <= 16 {
			break
		}
	}
	r := reader{index: x, exit: p.addCall}
	for i := range l.chunks {
		k := &l.chunks[i]
		if walks(k) {
			r.read(l, k)
		} else if k.overlaps(p.view) {
			for j := range k.boxes {
				p.add(&k.boxes[j])
			}
		}
		for j := range k.lasting {
			p.addCall(&k.lasting[j])
		}
	}
	for i := range p.last {
		p.emit(&p.last[i])
	}
	return p.out, walked
}
