package inject

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	// Only the agent uses it. Importing it has the build of the command put it in the
	// module cache, beside the agent's other modules, so that download needs no network.
	_ "go.uber.org/atomic"
	"golang.org/x/mod/modfile"

	"github.com/contrail/contrail"
)

const (
	publicModule = "github.com/contrail/contrail"
	// privateModule lies within publicModule, so that the agent knows the copy and all
	// that it imports for its own code, and never patches it.
	privateModule = publicModule + "/linked"
	// Within the private module, thirdPartyDir holds the packages of other modules.
	// besideDir holds an agent/web that serves the agent which a program imports itself.
	thirdPartyDir = "/third_party"
	besideDir     = "/beside"

	// language is the version of Go that the agent is written in.
	language = "go1.26"
	// privateGoMod has the last go line that asks nothing of the main module's.
	privateGoMod = "module " + privateModule + "\n\ngo 1.20\n"
	// layout changes whenever the same source would give another private module.
	layout = "1"
)

// architectures are those that the agent can patch.
var architectures = []string{"amd64", "arm64"}

//go:embed release
var release embed.FS

// privateCopy returns the folder of the private module.
func (b *Build) privateCopy() (string, error) {
	key := sha256.New()
	err := fs.WalkDir(contrail.Source, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && !strings.HasSuffix(name, "_test.go") {
			data, _ := contrail.Source.ReadFile(name)
			fmt.Fprintf(key, "%s %d %s", name, len(data), data)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return b.cached("agent", key.Sum([]byte(layout)), func(dir string) error {
		archive, err := release.ReadFile("release/agent.zip")
		if err != nil {
			var made bytes.Buffer
			if err := WriteArchive(&made, filepath.Join(b.env.GOROOT, "bin", "go"), b.stderr); err != nil {
				return err
			}
			archive = made.Bytes()
		}
		return unpack(archive, dir)
	})
}

func unpack(archive []byte, dir string) error {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}

// WriteArchive writes the private module as a zip file. It has the go command
// download the modules that the agent imports, unless the module cache has them.
func WriteArchive(w io.Writer, goCommand string, stderr io.Writer) error {
	goMod, err := contrail.Source.ReadFile("go.mod")
	if err != nil {
		return err
	}
	required, err := modfile.ParseLax("go.mod", goMod, nil)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	fetched := map[string]fs.FS{publicModule: contrail.Source}
	c := &copier{
		write: func(name string, data []byte) error {
			f, err := archive.Create(name)
			if err == nil {
				_, err = f.Write(data)
			}
			return err
		},
		open: func(module string) (files fs.FS, err error) {
			if fetched[module] == nil {
				fetched[module], err = download(goCommand, module, stderr)
			}
			return fetched[module], err
		},
		modules: []string{publicModule},
	}
	for _, r := range required.Require {
		c.modules = append(c.modules, r.Mod.Path)
	}
	return errors.Join(c.copyAgent(), archive.Close())
}

// download returns the files of the version of a module that Contrail requires,
// checked against Contrail's go.sum.
func download(goCommand, module string, stderr io.Writer) (fs.FS, error) {
	dir, err := os.MkdirTemp("", "contrail-download-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	for _, name := range []string{"go.mod", "go.sum"} {
		data, _ := contrail.Source.ReadFile(name) // both are embedded
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(goCommand, "mod", "download", "-json", "-modfile=", "-overlay=", module) // whatever GOFLAGS says
	cmd.Dir, cmd.Stderr = dir, stderr
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	out, err := output(cmd)
	answers, _ := decodeAll[struct{ Dir, Error string }](out)
	switch {
	case len(answers) == 1 && answers[0].Error != "":
		err = errors.New(answers[0].Error)
	case len(answers) == 1 && err == nil:
		return os.DirFS(answers[0].Dir), nil
	}
	return nil, fmt.Errorf("the agent needs %s, which a contrail from a release archive would have built in: %v", module, err) //nolint:errorlint // not ErrReported: this says more
}
