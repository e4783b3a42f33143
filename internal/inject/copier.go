package inject

import (
	"bytes"
	"cmp"
	"fmt"
	"go/build"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A copier copies packages, and all that they import, into the private module.
type copier struct {
	modules []string // the paths of those that packages may come from
	open    func(module string) (fs.FS, error)
	write   func(name string, data []byte) error

	prefix string            // within the private module, of what is being copied
	paths  map[string]string // by import path, what to import in its place
}

// copyAgent writes the whole module: the agent, agent/web, and under besideDir a second
// agent/web that imports the agent's packages by their public paths.
func (c *copier) copyAgent() error {
	c.paths = map[string]string{}
	if _, err := c.copy(publicModule + "/agent"); err != nil {
		return err
	}
	theirs := map[string]string{}
	for path := range c.paths {
		theirs[path] = path
	}
	if _, err := c.copy(publicModule + "/agent/web"); err != nil {
		return err
	}
	c.prefix, c.paths = besideDir, theirs
	if _, err := c.copy(publicModule + "/agent/web"); err != nil {
		return err
	}
	return c.write("go.mod", []byte(privateGoMod))
}

// copy copies a package unless that is done or it is standard, and returns its new import path.
func (c *copier) copy(importPath string) (string, error) {
	module := ""
	for _, m := range c.modules {
		if len(m) > len(module) && strings.HasPrefix(importPath+"/", m+"/") {
			module = m
		}
	}
	if module == "" || c.paths[importPath] != "" {
		return cmp.Or(c.paths[importPath], importPath), nil
	}
	from, to := path.Join(".", importPath[len(module):]), c.prefix+thirdPartyDir+"/"+importPath
	if module == publicModule {
		to = c.prefix + importPath[len(module):]
	}
	c.paths[importPath] = privateModule + to
	files, err := c.open(module)
	if err != nil {
		return "", err
	}
	entries, err := fs.ReadDir(files, from)
	if err != nil {
		return "", fmt.Errorf("package %s is missing from contrail.Source or its module: %w", importPath, err)
	}
	for _, e := range entries {
		if e.IsDir() || !wanted(e.Name()) || importPath == publicModule && e.Name() == "source.go" {
			continue
		}
		data, err := fs.ReadFile(files, path.Join(from, e.Name()))
		if err == nil && path.Ext(e.Name()) == ".go" {
			data, err = c.rewrite(path.Join(importPath, e.Name()), data)
		}
		if err == nil && data != nil {
			err = c.write(path.Join(".", to, e.Name()), data)
		}
		if err != nil {
			return "", err
		}
	}
	return c.paths[importPath], nil
}

// wanted reports whether a file's name lets it be part of the agent. Its build
// constraints are left to the go command, which knows the user's tags.
func wanted(name string) bool {
	return !strings.HasSuffix(name, "_test.go") && slices.ContainsFunc(architectures, func(arch string) bool {
		byName := build.Context{GOOS: "linux", GOARCH: arch, OpenFile: func(string) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader("package p")), nil
		}}
		match, _ := byName.MatchFile(".", name)
		return match
	})
}

// rewrite returns a Go file with the private module's import paths, and with a build
// constraint that gives it the agent's version of the language. It returns nil for a generator.
func (c *copier) rewrite(name string, data []byte) ([]byte, error) {
	fset := token.NewFileSet()
	f, err := parser.ParseFile(fset, name, data, parser.ImportsOnly|parser.ParseComments)
	if err != nil || f.Name.Name == "main" {
		return nil, err
	}
	var out bytes.Buffer
	done := 0
	replace := func(from, to token.Pos, text string) {
		out.Write(data[done:fset.Position(from).Offset])
		out.WriteString(text)
		done = fset.Position(to).Offset
	}
	for _, group := range f.Comments {
		for _, line := range group.List {
			if line.Pos() < f.Package && constraint.IsGoBuild(line.Text) {
				replace(line.Pos(), line.End(), fmt.Sprintf("//go:build %s && (%s)", language, strings.TrimPrefix(line.Text, "//go:build ")))
			}
		}
	}
	if done == 0 {
		out.WriteString("//go:build " + language + "\n\n")
	}
	for _, spec := range f.Imports {
		old, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
		moved, err := c.copy(old)
		if err != nil {
			return nil, err
		}
		replace(spec.Path.Pos(), spec.Path.End(), strconv.Quote(moved))
	}
	return append(out.Bytes(), data[done:]...), nil
}
