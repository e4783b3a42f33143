package inject

import (
	"cmp"
	"errors"
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// modules holds the user's go.mod, and go.work if there is one, while they are
// edited for the overlay.
type modules struct {
	overlay *overlay
	// mod takes requirements. In a workspace it is the first module's: what one
	// module requires, all may import.
	mod     *modfile.File
	modPath string
	// work takes replacements, if it is not nil.
	work     *modfile.WorkFile
	workPath string
	root     string // the folder of go.work, or else of go.mod
}

// openModules reads the files that say which modules the build has.
func (b *Build) openModules() (*modules, error) {
	if b.env.GOMOD == filepath.Join(b.env.GOROOT, "src", "go.mod") || b.env.GOMOD == filepath.Join(b.env.GOROOT, "src", "cmd", "go.mod") {
		if err := b.leaveGOROOT(); err != nil {
			return nil, err
		}
	}
	m := &modules{overlay: b.overlay, modPath: b.env.GOMOD, root: filepath.Dir(b.env.GOMOD)}
	switch {
	case b.env.GOWORK != "" && b.env.GOWORK != "off":
		if err := m.openWork(b.env.GOWORK); err != nil {
			return nil, err
		}
	case b.env.GOMOD == os.DevNull:
		// Files and standard packages need no module. An imagined one at the top of the
		// file system holds them wherever they are, with the toolchain's own defaults.
		m.root = filepath.VolumeName(b.dir) + string(filepath.Separator)
		m.modPath = filepath.Join(m.root, "go.mod")
		if err := b.overlay.add(m.modPath, emptyModule(b.env.GOVERSION)); err != nil {
			return nil, err
		}
	case b.value("modfile") != "":
		m.modPath = absolute(b.dir, b.value("modfile"))
	}
	data, err := b.overlay.read(m.modPath)
	if err == nil {
		m.mod, err = modfile.Parse(m.modPath, data, nil)
	}
	if err == nil && m.vendored(b.value("mod")) {
		err = m.replaceVendored()
	}
	// If -mod=mod had anything to mend, go list has done so.
	b.set("mod", "readonly")
	return m, err
}

// imaginedModule is the main module of a build that has none.
const imaginedModule = "contrail.invalid/main"

// emptyModule returns a go.mod that has the defaults of a toolchain.
func emptyModule(toolchain string) []byte {
	release, _, _ := strings.Cut(toolchain, " ")
	return fmt.Appendf(nil, "module %s\n\ngo %s\n", imaginedModule, strings.TrimPrefix(cmp.Or(version.Lang(release), language), "go"))
}

func (m *modules) openWork(path string) error {
	data, err := m.overlay.read(path)
	if err != nil {
		return err
	}
	if m.work, err = modfile.ParseWork(path, data, nil); err != nil {
		return err
	}
	if len(m.work.Use) == 0 {
		return fmt.Errorf("%s uses no module; add one with go work use, or set GOWORK=off", path)
	}
	m.workPath, m.root = path, filepath.Dir(path)
	m.modPath = filepath.Join(absolute(m.root, m.work.Use[0].Path), "go.mod")
	return nil
}

// add puts a module into the build, and has it read from dir.
func (m *modules) add(path, version, dir string) error {
	if !slices.ContainsFunc(m.mod.Require, func(r *modfile.Require) bool { return r.Mod.Path == path }) {
		m.mod.AddNewRequire(path, version, false)
	}
	if m.work != nil {
		return m.work.AddReplace(path, version, dir, "")
	}
	return m.mod.AddReplace(path, version, dir, "")
}

func (m *modules) save() error {
	m.mod.Cleanup()
	err := m.overlay.add(m.modPath, modfile.Format(m.mod.Syntax))
	if m.work != nil {
		m.work.Cleanup()
		err = errors.Join(err, m.overlay.add(m.workPath, modfile.Format(m.work.Syntax)))
	}
	return err
}

// vendored reports whether the go command would take modules from the vendor
// folder, given its -mod flag. See setDefaultBuildMod in cmd/go/internal/modload.
func (m *modules) vendored(flag string) bool {
	if flag != "" {
		return flag == "vendor"
	}
	goLine := m.mod.Go
	if m.work != nil {
		goLine = m.work.Go
	}
	list, err := os.ReadFile(filepath.Join(m.root, "vendor", "modules.txt"))
	return err == nil && goLine != nil && version.Compare("go"+goLine.Version, "go1.14") >= 0 &&
		strings.HasPrefix(string(list), "## workspace") == (m.work != nil)
}

// replaceVendored has each vendored module read from where it is, as a
// replacement. Each gets a go.mod with its own go line and no requirements, so the
// build has the listed versions and needs nothing from elsewhere.
func (m *modules) replaceVendored() error {
	list, err := os.ReadFile(filepath.Join(m.root, "vendor", "modules.txt"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	goMods := map[string]string{} // by module path
	var path string
	for line := range strings.Lines(string(list)) {
		// "# PATH VERSION [=> REPLACEMENT]", then perhaps "## explicit; go VERSION".
		switch f := strings.Fields(line); {
		case len(f) >= 3 && f[0] == "#" && f[2] != "=>":
			path = f[1]
			goMods[path] = cmp.Or(goMods[path], "module "+modfile.AutoQuote(path)+"\n")
			if err := m.add(path, f[2], "./vendor/"+path); err != nil {
				return err
			}
		case len(f) >= 3 && f[0] == "##" && f[len(f)-2] == "go" && path != "":
			goMods[path] = "module " + modfile.AutoQuote(path) + "\n\ngo " + f[len(f)-1] + "\n"
		}
	}
	for path, text := range goMods {
		if err := m.overlay.add(filepath.Join(m.root, "vendor", path, "go.mod"), []byte(text)); err != nil {
			return err
		}
	}
	return nil
}
