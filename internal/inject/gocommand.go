package inject

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Go returns the go command to run. For go run it only builds, and Program does the rest.
func (b *Build) Go() *exec.Cmd {
	args := []string{b.verb}
	for _, f := range b.flags {
		args = append(args, f.String())
	}
	if b.verb == "run" {
		// Left to itself, go run would hide the exit status and keep signals from the
		// program. It is used all the same, since go build would link anew each time.
		args = append(args, "-exec="+b.hook(KeepHook, b.programDir()))
	}
	if args = append(args, b.packages...); b.verb == "test" {
		args = append(args, b.rest...)
	}
	return b.command(args...)
}

func (b *Build) programDir() string { return filepath.Join(b.temp, "exe") }

// Program returns what go run would run, once Go has built it, and its file name.
func (b *Build) Program() (*exec.Cmd, string, error) {
	built, err := os.ReadDir(b.programDir())
	if len(built) == 0 {
		return nil, "", fmt.Errorf("go run left no program: %w", err)
	}
	args := splitQuoted(b.value("exec"))
	native := b.env.GOOS == b.env.GOHOSTOS && b.env.GOARCH == b.env.GOHOSTARCH
	if runner, err := exec.LookPath("go_" + b.env.GOOS + "_" + b.env.GOARCH + "_exec"); err == nil && len(args) == 0 && !native {
		args = []string{runner}
	}
	args = slices.Concat(args, []string{filepath.Join(b.programDir(), built[0].Name())}, b.rest)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = b.chdir
	return cmd, built[0].Name(), nil
}

// goEnv holds the answer of go env.
type goEnv struct {
	GOOS, GOARCH, GOVERSION, GOROOT, GOMODCACHE, GOMOD, GOWORK, GOFLAGS, GOHOSTOS, GOHOSTARCH string
}

func (b *Build) readEnv() error {
	out, err := b.output("env", "-json", "GOOS", "GOARCH", "GOVERSION", "GOROOT", "GOMODCACHE", "GOMOD", "GOWORK", "GOFLAGS", "GOHOSTOS", "GOHOSTARCH")
	if err != nil {
		return err
	}
	if err := json.Unmarshal(out, &b.env); err != nil {
		return fmt.Errorf("read the output of go env: %w", err)
	}
	for _, arg := range splitQuoted(b.env.GOFLAGS) {
		b.defaults = append(b.defaults, newFlag(arg))
	}
	return nil
}

func (b *Build) command(args ...string) *exec.Cmd {
	cmd := exec.Command(b.tool, args...)
	cmd.Dir, cmd.Stderr = b.dir, b.stderr
	cmd.Env = append(cmd.Environ(), b.extra...)
	return cmd
}

// ErrReported stands for a failure of the go command, which has said why.
var ErrReported = errors.New("the go command failed")

func (b *Build) output(args ...string) ([]byte, error) { return output(b.command(args...)) }

func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = ErrReported
	}
	return out, err
}

// decodeAll reads the objects that the go command prints one after another.
func decodeAll[T any](out []byte) (list []*T, err error) {
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
		v := new(T)
		if err := dec.Decode(v); err != nil {
			return nil, fmt.Errorf("read the output of the go command: %w", err)
		}
		list = append(list, v)
	}
	return list, nil
}
