package inject

import (
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
)

// moveTo has the go command run in a new folder, outside any workspace. The paths in
// its flags keep their meaning, and its output goes where it would have gone.
func (b *Build) moveTo(name string) error {
	for _, flag := range []string{"o", "overlay", "pgo", "pkgdir", "outputdir"} {
		if path := b.value(flag); path != "" && (flag != "pgo" || path != "auto" && path != "off") {
			slash := path[len(strings.TrimRight(path, `/\`)):] // makes -o name a folder
			b.set(flag, absolute(b.dir, path)+slash)
		}
	}
	if b.verb == "test" && b.value("outputdir") == "" {
		b.set("outputdir", b.dir)
	}
	if b.value("o") == "" && (b.verb == "build" || b.Is("c")) {
		b.set("o", b.dir+string(filepath.Separator))
	}
	b.dir = filepath.Join(b.temp, name)
	return os.Mkdir(b.dir, 0o700)
}

// leaveGOROOT is for a command given inside the standard library, whose own module
// can require no other.
func (b *Build) leaveGOROOT() error {
	if len(b.packages) == 0 {
		b.packages = []string{"."}
	}
	for i, pattern := range b.packages {
		if strings.HasSuffix(pattern, ".go") {
			b.packages[i] = absolute(b.dir, pattern)
		} else if build.IsLocalImport(pattern) {
			rel, err := filepath.Rel(filepath.Join(b.env.GOROOT, "src"), absolute(b.dir, pattern))
			if err != nil {
				return err
			}
			if b.packages[i] = filepath.ToSlash(rel); rel == "..." {
				b.packages[i] = "std"
			}
		}
	}
	b.env.GOMOD = os.DevNull
	return b.moveTo("outside")
}

// leaveModule turns go run PACKAGE@VERSION into a build in a module that requires
// that version, and otherwise has the same go.mod as it.
func (b *Build) leaveModule() error {
	if b.verb != "run" {
		return nil
	}
	arg := b.packages[0]
	path, _, versioned := strings.Cut(arg, "@")
	if !versioned || strings.HasSuffix(arg, ".go") || build.IsLocalImport(arg) || filepath.IsAbs(arg) {
		return nil
	}
	if err := b.moveTo("main"); err != nil {
		return err
	}
	b.packages[0], b.extra = path, append(b.extra, "GOWORK=off")
	b.set("mod", "mod")
	goMod := filepath.Join(b.dir, "go.mod")
	if err := os.WriteFile(goMod, emptyModule("go1.21"), 0o600); err != nil {
		return err
	}
	// It talks of the module that was just made, unless it fails.
	get := b.command("get", arg)
	get.Stderr = nil
	if said, err := get.CombinedOutput(); err != nil {
		b.stderr.Write(said) //nolint:errcheck // there is nowhere else to say so
		return ErrReported
	}
	listed, err := b.list(path)
	if err != nil {
		return err
	}
	if len(listed) != 1 || listed[0].Module == nil {
		return fmt.Errorf("%s is not one package of a module", arg)
	}
	m := listed[0].Module
	data, err := os.ReadFile(filepath.Join(m.Dir, "go.mod"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := modfile.Parse(m.Path+"@"+m.Version+"/go.mod", data, nil)
	if err != nil {
		return err
	}
	if len(f.Replace)+len(f.Exclude) > 0 {
		return fmt.Errorf("%s: its go.mod has replace or exclude lines, which go run refuses; run it from a clone", arg)
	}
	err = errors.Join(f.AddModuleStmt(imaginedModule), f.AddRequire(m.Path, m.Version))
	return errors.Join(err, os.WriteFile(goMod, modfile.Format(f.Syntax), 0o600))
}

// overlayable returns the folder of p, having moved it out of the module cache if it was there.
func (b *Build) overlayable(p *pkg, mods *modules) (string, error) {
	if !within(b.env.GOMODCACHE, p.Dir) {
		return p.Dir, nil
	}
	var from, to string
	var err error
	switch {
	case within(b.env.GOROOT, p.Dir):
		from, to = b.env.GOROOT, filepath.Join(b.temp, "go")
		if b.tool != filepath.Join(to, "bin", "go") {
			err = os.Symlink(from, to)
			b.tool, b.extra = filepath.Join(to, "bin", "go"), append(b.extra, "GOROOT="+to, "GOTOOLCHAIN=local")
		}
	case p.Module != nil && p.Module.Version != "":
		from = p.Module.Dir
		if to, err = b.copyModule(p.Module.Path, from); err == nil {
			err = mods.add(p.Module.Path, p.Module.Version, to)
		}
	default:
		err = fmt.Errorf("%s is in the module cache, where the go command allows no added file; name it by its import path, or copy it", p.Dir)
	}
	return to + strings.TrimPrefix(p.Dir, from), err
}

// copyModule copies a module out of the module cache, where its folder's name fixes what it holds.
func (b *Build) copyModule(path, dir string) (string, error) {
	return b.cached("module", []byte(dir), func(to string) error {
		if err := os.CopyFS(to, os.DirFS(dir)); err != nil {
			return err
		}
		goMod := filepath.Join(to, "go.mod")
		if _, err := os.Stat(goMod); err == nil {
			return nil
		}
		return os.WriteFile(goMod, []byte("module "+modfile.AutoQuote(path)+"\n"), 0o600)
	})
}
