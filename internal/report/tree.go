package report

// A Tree numbers call paths: each is a function called from a shorter path.
// A path's number is above its parent's. The zero value is empty.
type Tree struct{ paths Numbering }

// Root is the parent of the outermost calls. It is not a path.
const Root = -1

// Child returns the path that leads from parent to a function.
func (t *Tree) Child(parent int, function uint32) int {
	return t.paths.Number(uint64(parent+1)<<32 | uint64(function))
}

// Len returns the number of paths.
func (t *Tree) Len() int { return len(t.paths.Keys) }

// Parent returns the path of the caller, or Root.
func (t *Tree) Parent(path int) int { return int(t.paths.Keys[path]>>32) - 1 }

// Function returns the function at the end of a path.
func (t *Tree) Function(path int) uint32 { return uint32(t.paths.Keys[path]) }

// Fold returns, by path, its depth, counted from 0, and the path that stands for
// it if none may be deeper than limit: itself, or its ancestor at that depth.
func (t *Tree) Fold(limit int) (depth, folded []int) {
	depth, folded = make([]int, t.Len()), make([]int, t.Len())
	for path := range t.Len() {
		folded[path] = path
		if parent := t.Parent(path); parent != Root {
			if depth[path] = depth[parent] + 1; depth[path] > limit {
				folded[path] = folded[parent]
			}
		}
	}
	return depth, folded
}
