package inject

import (
	"errors"
	"fmt"
	"go/version"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Build is a go command that is ready to link the agent.
type Build struct {
	*Command
	// Programs has the file name of each test binary that will have an agent.
	Programs []string
	// Notes says what the user may expect and will not get.
	Notes []string

	stderr  io.Writer
	temp    string   // removed by Close
	dir     string   // where the go command runs
	self    string   // the contrail command
	tool    string   // the go command
	extra   []string // environment variables for it
	env     goEnv
	overlay *overlay
	usesNet bool // one of the programs imports package net itself
}

// Prepare works out how to link the agent into what c builds. A go build gets
// agent/web too. Messages of the go command go to stderr. The caller closes the result.
func Prepare(c *Command, stderr io.Writer) (_ *Build, err error) {
	b := &Build{Command: c, stderr: stderr}
	if b.tool, err = exec.LookPath("go"); err != nil {
		return nil, fmt.Errorf("contrail %s needs the go command: %w", c.verb, err)
	}
	if b.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if b.dir, err = filepath.Abs(c.chdir); err != nil {
		return nil, err
	}
	if _, err := os.Stat(b.dir); err != nil {
		return nil, fmt.Errorf("-C: %w", err)
	}
	if b.temp, err = os.MkdirTemp("", "contrail-build-"); err != nil {
		return nil, err
	}
	if err = b.prepare(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Build) prepare() (err error) {
	if b.verb == "run" && len(b.packages) == 0 {
		return errors.New("no package or files to run; try 'contrail run .'")
	}
	if err := b.leaveModule(); err != nil {
		return err
	}
	if err := b.readEnv(); err != nil {
		return err
	}
	if b.env.GOOS != "linux" || !slices.Contains(architectures, b.env.GOARCH) {
		b.note("patching needs Linux on amd64 or arm64, so this %s/%s build has no agent", b.env.GOOS, b.env.GOARCH)
		return nil
	}
	if err := b.check(); err != nil {
		return err
	}
	if b.overlay, err = newOverlay(b.dir, b.value("overlay"), b.temp); err != nil {
		return err
	}
	targets, err := b.findTargets()
	if err != nil {
		return err
	}
	if b.verb == "test" && b.value("count") == "" {
		b.set("count", "1") // a cached result would leave no trace
	}
	if len(targets) == 0 {
		return nil
	}
	return b.link(targets)
}

// check refuses builds that the agent cannot be part of.
func (b *Build) check() error {
	release, _, _ := strings.Cut(b.env.GOVERSION, " ")
	switch mode := b.value("buildmode"); {
	case version.IsValid(release) && version.Compare(version.Lang(release), language) < 0:
		return fmt.Errorf("the agent needs %s or later, and the go command here is %s; set GOTOOLCHAIN=%s.0 or install a newer Go", language, release, language)
	case b.env.GOMOD == "":
		return errors.New("the agent can be linked only in module mode; unset GO111MODULE")
	case !slices.Contains([]string{"", "default", "exe", "pie"}, mode):
		return fmt.Errorf("-buildmode=%s: the agent can be linked only into a program; want exe or pie", mode)
	}
	return nil
}

// link lays the overlay, and changes the command line to use it.
func (b *Build) link(targets []target) error {
	agent, err := b.privateCopy()
	if err != nil {
		return err
	}
	if err := b.narrowCoverage(agent); err != nil {
		return err
	}
	mods, err := b.openModules()
	if err != nil {
		return err
	}
	for _, t := range targets {
		dir, err := b.overlayable(t.pkg, mods)
		if err != nil {
			return err
		}
		name, text := t.file(b.verb)
		if err := b.overlay.add(filepath.Join(dir, name), text); err != nil {
			return err
		}
		if t.ImportPath == listedFiles { // the go command wants them all spelt with the same folder
			first, _ := filepath.Split(b.packages[0])
			b.packages = append(b.packages, first+name)
		}
	}
	if err := mods.add(privateModule, "v0.0.0", agent); err != nil {
		return err
	}
	if err := mods.save(); err != nil {
		return err
	}
	path, err := b.overlay.save()
	if err != nil {
		return err
	}
	b.set("overlay", path)
	if b.verb == "build" && !b.usesNet {
		// Otherwise agent/web's import of net would make a static program need the C library.
		b.set("tags", strings.Join(append(splitQuoted(strings.ReplaceAll(b.value("tags"), ",", " ")), "netgo"), ","))
	}
	if b.verb != "test" && (b.Is("cover") || b.value("covermode")+b.value("coverpkg") != "") {
		b.set("toolexec", b.hook(ToolHook, path)+" "+b.value("toolexec"))
	}
	return nil
}

func (b *Build) note(format string, args ...any) {
	b.Notes = append(b.Notes, fmt.Sprintf(format, args...))
}

// Traceable reports whether the programs will have an agent.
func (b *Build) Traceable() bool { return b.overlay != nil }

// Close removes the build's temporary files.
func (b *Build) Close() error {
	if b.Is("work") {
		return nil
	}
	return os.RemoveAll(b.temp)
}

// within reports whether path is dir or lies beneath it.
func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}
