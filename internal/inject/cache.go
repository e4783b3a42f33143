package inject

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// unusedAge is how long the cache keeps what no build has used.
const unusedAge = 30 * 24 * time.Hour

// cached returns the folder that fill makes for a key. It lasts from one build to
// the next, since the go command's cache knows a package by its folder. Without a
// cache folder it lasts until Close.
func (b *Build) cached(kind string, key []byte, fill func(dir string) error) (string, error) {
	root, err := os.UserCacheDir()
	if root = filepath.Join(root, "contrail"); err != nil || os.MkdirAll(root, 0o700) != nil {
		root = b.temp
	}
	dir, now := filepath.Join(root, fmt.Sprintf("%s-%.8x", kind, sha256.Sum256(key))), time.Now()
	if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
		_ = os.Chtimes(dir, now, now) // a read-only cache serves too
		return dir, nil
	}
	draft, err := os.MkdirTemp(root, "draft-")
	if err != nil {
		dir = filepath.Join(b.temp, filepath.Base(dir))
		if _, err := os.Stat(dir); err == nil {
			return dir, nil
		}
		return dir, fill(dir)
	}
	defer os.RemoveAll(draft)
	if err := fill(draft); err != nil {
		return "", err
	}
	if err := os.Rename(draft, dir); err != nil {
		if _, lost := os.Stat(filepath.Join(dir, "go.mod")); lost != nil { // else another build was first
			return "", fmt.Errorf("%w; remove %s", err, dir)
		}
	}
	entries, _ := os.ReadDir(root)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && now.Sub(info.ModTime()) > unusedAge {
			os.RemoveAll(filepath.Join(root, e.Name()))
		}
	}
	return dir, nil
}
