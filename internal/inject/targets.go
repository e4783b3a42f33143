package inject

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/contrail/contrail"
)

const (
	// listedFiles is the import path of a package that is given as a list of files.
	listedFiles = "command-line-arguments"
	// linkFile starts the name of the file that imports the agent. It sorts late,
	// since a program given as files is named after the first.
	linkFile = "zz_contrail_agent"
)

// A pkg holds the answer of go list.
type pkg struct {
	ImportPath, Name, Dir, ForTest string
	Standard                       bool
	GoFiles, Deps                  []string
	Module                         *struct{ Path, Version, Dir string }
	Error                          *struct{}
}

// has reports whether p links a package, or that package's variant for a test.
func (p *pkg) has(path string) bool {
	return slices.ContainsFunc(p.Deps, func(dep string) bool { return dep == path || strings.HasPrefix(dep, path+" [") })
}

// A target is a main package, or a package with tests.
type target struct {
	*pkg
	imports string // what it must be made to import
}

// file returns the file that makes the target import the agent.
func (t target) file(verb string) (name string, text []byte) {
	name, clause := linkFile+".go", t.Name
	if verb == "test" { // an external test may import what imports the package
		name, clause = linkFile+"_test.go", t.Name+"_test"
	}
	text = fmt.Appendf(nil, "package %s\n\nimport _ %q\n", clause, t.imports)
	if verb != "test" && t.ImportPath == listedFiles && len(t.GoFiles) == 0 {
		// All the others use cgo, and a file that did not would give the program its name.
		text = append(text, "import \"C\"\n"...)
	}
	return name, text
}

// list runs go list as the build will load its packages. A package that fails to
// load is listed too: the build reports it.
func (b *Build) list(args ...string) ([]*pkg, error) {
	line := []string{"list", "-e", "-json=ImportPath,Name,Dir,ForTest,Standard,GoFiles,Deps,Module,Error", "-buildvcs=false", "-pgo=off"}
	for _, f := range b.flags {
		if slices.Contains([]string{"asan", "compiler", "mod", "modcacherw", "modfile", "msan", "overlay", "race", "tags"}, f.name) {
			line = append(line, f.String())
		}
	}
	out, err := b.output(append(line, args...)...)
	if err != nil {
		return nil, err
	}
	return decodeAll[pkg](out)
}

// listNamed lists the packages that the command line names, and for go test their tests.
func (b *Build) listNamed(flags ...string) ([]*pkg, error) {
	return b.list(slices.Concat(flags, []string{fmt.Sprint("-test=", b.verb == "test"), "--"}, b.packages)...)
}

// findTargets returns the programs that lack something. It sets Programs and usesNet too.
func (b *Build) findTargets() (targets []target, err error) {
	listed, err := b.listNamed()
	if err != nil {
		return nil, err
	}
	byPath := map[string]*pkg{}
	for _, p := range listed {
		byPath[p.ImportPath] = p
	}
	for _, p := range listed {
		program := p // what is linked: p itself, or the main package that go test makes for it
		if b.verb == "test" {
			if program = byPath[p.ImportPath+".test"]; program != nil {
				b.Programs = append(b.Programs, testProgram(p))
			}
		}
		if program == nil || program.Name != "main" || p.Error != nil {
			continue
		}
		b.usesNet = b.usesNet || program.has("net")
		if imports := b.lacking(program); imports != "" {
			targets = append(targets, target{p, imports})
		}
	}
	if b.verb == "build" && !slices.ContainsFunc(listed, func(p *pkg) bool { return p.Name == "main" || p.Error != nil }) {
		b.note("no main package, so nothing links the agent")
	}
	return targets, nil
}

// lacking returns the package that a program must be made to import, or "".
func (b *Build) lacking(program *pkg) string {
	switch own := program.has(publicModule + "/agent"); {
	case !own && b.verb == "build":
		return privateModule + "/agent/web"
	case !own:
		return privateModule + "/agent"
	case b.verb != "build" || program.has(publicModule+"/agent/web"):
		return ""
	case b.sameAgent():
		return privateModule + besideDir + "/agent/web"
	}
	b.note("%s imports another version of the agent, and keeps it; for the listen setting, import %s/agent/web too", program.ImportPath, publicModule)
	return ""
}

// majorVersion ends an import path, and is left out of a program's name.
var majorVersion = regexp.MustCompile(`/v([2-9]|[1-9][0-9]+)$`)

// testProgram returns the name that go test gives a package's test binary.
func testProgram(p *pkg) string {
	if p.ImportPath == listedFiles {
		return p.Name + ".test"
	}
	return path.Base(majorVersion.ReplaceAllString(p.ImportPath, "")) + ".test"
}

// sameAgent reports whether the agent that the user imports offers agent/web what this one does.
func (b *Build) sameAgent() bool {
	listed, err := b.list(publicModule + "/agent")
	if err != nil || len(listed) != 1 {
		return false
	}
	ours, _ := fs.Glob(contrail.Source, "agent/*.go") // the pattern is well formed
	for _, name := range append(ours, "internal/bridge/bridge.go") {
		want, _ := contrail.Source.ReadFile(name)
		got, _ := os.ReadFile(filepath.Join(listed[0].Dir, "..", name))
		if !strings.HasSuffix(name, "_test.go") && !bytes.Equal(got, want) {
			return false
		}
	}
	return true
}
