// Package inject has the go command link the agent into programs that do not
// import it, without writing to their files.
//
// Three things are arranged, all through the go command's -overlay flag:
//
//  1. Each main package, or each package's external test, gains a file that
//     imports the agent. A program that has the agent already gains none.
//  2. The import is of a private copy: one module, kept in the user's cache folder,
//     that holds the agent and all it needs under import paths of its own. It
//     requires nothing and its go line is old, so it cannot move the version of a
//     dependency or of the language. Its files ask for their language version
//     with build constraints.
//  3. The user's go.mod or go.work gains a requirement on that module, and a
//     replacement by its folder.
//
// The go command's own limits shape the rest. It runs the assembler and vet in a
// package's folder, so the copy must be real and not overlaid. It reads
// vendor/modules.txt past the overlay, so vendored modules become replacements.
// It refuses overlays in the module cache, so a module there is copied out, and a
// toolchain there is reached through a link. It gives the cover tool paths that
// only the overlay knows, so Tool translates them.
package inject
