package inject

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// An overlay is the file that the go command's -overlay flag names.
type overlay struct {
	Replace map[string]string // by the absolute path that the go command sees, the file that it reads

	dir   string // holds the files that were added
	added int
}

// newOverlay starts from the user's own overlay, if file names one. Its paths are relative to cwd.
func newOverlay(cwd, file, dir string) (*overlay, error) {
	o := &overlay{Replace: map[string]string{}, dir: dir}
	if file == "" {
		return o, nil
	}
	var theirs overlay
	data, err := os.ReadFile(absolute(cwd, file))
	if err == nil {
		err = json.Unmarshal(data, &theirs)
	}
	if err != nil {
		return nil, fmt.Errorf("-overlay=%s: %w", file, err)
	}
	for seen, actual := range theirs.Replace {
		if actual != "" { // an empty path deletes the file
			actual = absolute(cwd, actual)
		}
		o.Replace[absolute(cwd, seen)] = actual
	}
	return o, nil
}

func absolute(cwd, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(cwd, path)
}

// read returns a file as the go command will see it.
func (o *overlay) read(path string) ([]byte, error) {
	if actual, replaced := o.Replace[path]; replaced {
		path = actual
	}
	return os.ReadFile(path)
}

func (o *overlay) add(path string, data []byte) error {
	o.added++
	o.Replace[path] = filepath.Join(o.dir, strconv.Itoa(o.added)+"-"+filepath.Base(path))
	return os.WriteFile(o.Replace[path], data, 0o600)
}

func (o *overlay) save() (path string, err error) {
	data, err := json.Marshal(o)
	if err != nil {
		return "", err
	}
	path = filepath.Join(o.dir, "overlay.json")
	return path, os.WriteFile(path, data, 0o600)
}
