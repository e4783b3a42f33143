package inject

import (
	"cmp"
	"go/build"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// narrowCoverage keeps the agent, whose private copy is in agentDir, out of coverage
// figures. The -coverpkg flag cannot exclude, so a pattern that would match the agent
// gives way to the program's own packages that it matches. Those of the standard
// library are not among them: what the agent ran there would count as covered.
func (b *Build) narrowCoverage(agentDir string) error {
	if b.value("coverpkg") == "" {
		return nil
	}
	agent, err := packagesIn(agentDir)
	if err != nil {
		return err
	}
	matchesAgent := func(pattern string) bool { return slices.ContainsFunc(agent, b.matcher(pattern)) }
	patterns := strings.Split(b.value("coverpkg"), ",")
	if !slices.ContainsFunc(patterns, matchesAgent) {
		return nil
	}
	linked, err := b.listNamed("-deps")
	if err != nil {
		return err
	}
	var narrow []string
	for _, pattern := range patterns {
		if !matchesAgent(pattern) {
			narrow = append(narrow, pattern)
			continue
		}
		matches, standard := b.matcher(pattern), false
		for _, p := range linked {
			p.ImportPath, _, _ = strings.Cut(p.ImportPath, " [") // a variant for a test
			switch {
			case !matches(p), p.ImportPath == p.ForTest+"_test", p.Name == "main" && strings.HasSuffix(p.ImportPath, ".test"):
			case p.Standard:
				standard = true
			case p.Module != nil && coversModule(pattern, p.Module.Path) && !matchesAgent(p.Module.Path+"/..."):
				narrow = append(narrow, p.Module.Path+"/...") // go test prints the list, so keep it short
			default:
				narrow = append(narrow, p.ImportPath)
			}
		}
		if standard {
			b.note("-coverpkg=%s leaves out the standard library here, since what the agent runs of it would count as covered", pattern)
		}
	}
	slices.Sort(narrow)
	b.set("coverpkg", cmp.Or(strings.Join(slices.Compact(narrow), ","), "none")) // an empty list would mean the default
	return nil
}

// packagesIn returns a package for each folder of the private module.
func packagesIn(dir string) (list []*pkg, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			list = append(list, &pkg{ImportPath: path.Join(privateModule, name), Dir: filepath.Join(dir, name)})
		}
		return err
	})
	return list, err
}

// matcher follows MatchPackage in cmd/go/internal/load, for the patterns that can match the agent.
func (b *Build) matcher(pattern string) func(*pkg) bool {
	switch {
	case pattern == "all":
		return func(*pkg) bool { return true }
	case build.IsLocalImport(pattern):
		matches := wildcard(filepath.ToSlash(absolute(b.dir, pattern)))
		return func(p *pkg) bool { return matches(filepath.ToSlash(p.Dir)) }
	}
	matches := wildcard(pattern)
	return func(p *pkg) bool { return matches(p.ImportPath) }
}

// wildcard matches names as "go help packages" says: ... stands for any text outside
// a vendor folder, and a final /... for nothing too.
func wildcard(pattern string) func(name string) bool {
	expr := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?"))
	if start, found := strings.CutSuffix(expr, `/\.\.\.`); found {
		expr = start + `(/.*)?`
	}
	re := regexp.MustCompile("^" + strings.ReplaceAll(expr, `\.\.\.`, ".*") + "$")
	return func(name string) bool {
		return re.MatchString(name) && strings.Count(name, "/vendor/") <= strings.Count(pattern, "/vendor/")
	}
}

// coversModule reports whether a pattern matches every import path in a module.
func coversModule(pattern, module string) bool {
	return pattern == "all" || strings.HasSuffix(pattern, "...") && wildcard(pattern)(module)
}
