// Package folder keeps a folder of traces: it checks that no other user can
// tamper with it, puts files there atomically, and keeps them within a size.
package folder

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/contrail/contrail/internal/filename"
)

// The suffixes of a trace's two files, and of either while it is being written.
const (
	LogSuffix  = ".xray"
	mapSuffix  = ".map"
	tempSuffix = ".tmp"
)

// A Folder is an open folder, as seen by one program. Holding it open means that
// renaming a parent folder cannot redirect what is written.
type Folder struct {
	*os.Root
	program string
}

// Default returns the folder that traces go to when the settings name none.
func Default() string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("contrail-%d", os.Geteuid()))
}

// Create opens a program's folder, making it if need be, and refuses one that
// another user could tamper with.
func Create(path, program string) (*Folder, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	f, err := Open(path, program)
	if err != nil {
		return nil, err
	}
	if err := f.checkOwner(path); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Open opens a folder as it is.
func Open(path, program string) (*Folder, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &Folder{root, filename.Safe(program)}, nil
}

// Name returns the name of a trace's files, without the suffix.
func Name(program string, pid uint32, seq uint64) string {
	return fmt.Sprintf("%s.%d.%04d", filename.Safe(program), pid, seq)
}

// A file is one of the program's traces, maps or unfinished files.
type file struct {
	name string
	pid  uint32
	seq  uint64
	temp bool
}

// list returns the files named PROGRAM.PID.SEQ.xray or .map, and their drafts.
func (f *Folder) list() ([]file, error) {
	dir, err := f.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	var files []file
	for _, name := range names {
		rest, hidden := strings.CutPrefix(name, ".")
		rest, temp := strings.CutSuffix(rest, tempSuffix)
		rest, ours := strings.CutPrefix(rest, f.program+".")
		parts := strings.Split(rest, ".")
		if !ours || hidden != temp || len(parts) != 3 || "."+parts[2] != LogSuffix && "."+parts[2] != mapSuffix {
			continue
		}
		pid, pidErr := strconv.ParseUint(parts[0], 10, 32)
		seq, seqErr := strconv.ParseUint(parts[1], 10, 63)
		if pidErr == nil && seqErr == nil {
			files = append(files, file{name, uint32(pid), seq, temp})
		}
	}
	return files, err
}
