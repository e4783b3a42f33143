package inject

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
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
	Deps                           []string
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
	imports string // what it must be made to import, if anything
}

// file returns the file that makes the target import the agent.
func (t target) file(verb string) (name string, text []byte) {
	name, clause := linkFile+".go", t.Name
	if verb == "test" { // an external test may import what imports the package
		name, clause = linkFile+"_test.go", t.Name+"_test"
	}
	return name, fmt.Appendf(nil, "package %s\n\nimport _ %q\n", clause, t.imports)
}

// list runs go list as the build will load its packages. A package that fails to
// load is listed too: the build reports it.
func (b *Build) list(args ...string) ([]*pkg, error) {
	line := []string{"list", "-e", "-json=ImportPath,Name,Dir,ForTest,Deps,Module,Error", "-buildvcs=false", "-pgo=off"}
	for _, f := range b.Flags {
		if slices.Contains([]string{"asan", "compiler", "mod", "modcacherw", "modfile", "msan", "overlay", "race", "tags"}, f.Name) {
			line = append(line, f.String())
		}
	}
	out, err := b.output(append(line, args...)...)
	if err != nil {
		return nil, err
	}
	return decodeAll[pkg](out)
}

func (b *Build) findTargets() (targets []target, err error) {
	listed, err := b.list(append([]string{fmt.Sprint("-test=", b.Verb == "test"), "--"}, b.Packages...)...)
	if err != nil {
		return nil, err
	}
	byPath := map[string]*pkg{}
	for _, p := range listed {
		byPath[p.ImportPath] = p
	}
	for _, p := range listed {
		program := p
		if b.Verb == "test" {
			if program = byPath[p.ImportPath+".test"]; program != nil {
				b.Programs = append(b.Programs, testProgram(p))
			}
		}
		if program == nil || program.Name != "main" || p.Error != nil {
			continue
		}
		b.usesNet = b.usesNet || program.has("net")
		t := target{pkg: p}
		switch own := program.has(publicModule + "/agent"); {
		case !own && b.Verb == "build":
			t.imports = privateModule + "/agent/web"
		case !own:
			t.imports = privateModule + "/agent"
		case b.Verb != "build" || program.has(publicModule+"/agent/web"):
		case b.sameAgent():
			t.imports = privateModule + besideDir + "/agent/web"
		default:
			b.note("%s imports another version of the agent, and keeps it; for the listen setting, import %s/agent/web too", p.ImportPath, publicModule)
		}
		targets = append(targets, t)
	}
	if len(targets) == 0 && b.Verb == "build" && !slices.ContainsFunc(listed, func(p *pkg) bool { return p.Error != nil }) {
		b.note("no main package, so nothing links the agent")
	}
	return targets, nil
}

// testProgram returns the name that go test gives a package's test binary.
func testProgram(p *pkg) string {
	dir, name := path.Split(p.ImportPath)
	switch major := strings.TrimPrefix(name, "v"); {
	case p.ImportPath == listedFiles:
		name = p.Name
	case dir != "" && major != name && major != "" && major != "1" && major[0] != '0' && strings.Trim(major, "0123456789") == "":
		name = path.Base(dir)
	}
	return name + ".test"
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
