package report

import "math/rand/v2"

// A Numbering gives keys the numbers 0, 1, 2 and so on as it first meets them.
// It is looked up for every call of a trace, and is several times faster than
// a map. The zero value is empty.
type Numbering struct {
	// Keys lists the keys by number.
	Keys []uint64

	slots      []slot
	multiplier uint64 // random, so that no file can be made to collide
	shift      uint8
}

type slot struct {
	key    uint64
	number int // plus one; 0 in a free slot
}

// Number returns the number of a key. A new key gets len(n.Keys).
func (n *Numbering) Number(key uint64) int {
	if i := key * n.multiplier >> (n.shift & 63); i < uint64(len(n.slots)) {
		if s := n.slots[i]; s.key == key && s.number != 0 {
			return s.number - 1
		}
	}
	return n.search(key)
}

func (n *Numbering) search(key uint64) int {
	// A key that is not in its own slot costs a mispredicted branch, so a small table stays sparse.
	if count := len(n.Keys); count+min(7*count, max(count, 1<<12)) >= len(n.slots) {
		n.grow()
	}
	s, probes := n.find(key)
	if s.number != 0 {
		return s.number - 1
	}
	n.Keys = append(n.Keys, key)
	*s = slot{key, len(n.Keys)}
	// Now and then a multiplier lines a run of keys up in neighbouring slots.
	if probes > 128 {
		n.fill()
	}
	return len(n.Keys) - 1
}

func (n *Numbering) find(key uint64) (_ *slot, probes int) {
	for i := int(key * n.multiplier >> n.shift); ; i, probes = (i+1)&(len(n.slots)-1), probes+1 {
		if s := &n.slots[i]; s.number == 0 || s.key == key {
			return s, probes
		}
	}
}

func (n *Numbering) grow() {
	if n.slots == nil {
		n.shift = 64 - 10
	}
	n.shift--
	n.slots = make([]slot, 1<<(64-n.shift))
	n.fill()
}

func (n *Numbering) fill() {
	clear(n.slots)
	n.multiplier = rand.Uint64() | 1
	for i, key := range n.Keys {
		s, _ := n.find(key)
		*s = slot{key, i + 1}
	}
}
