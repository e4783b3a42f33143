//go:build !linux

package folder

import (
	"errors"
	"io/fs"
	"os"
)

// Owner returns 0.
func Owner(fs.FileInfo) int { return 0 }

func (*Folder) checkOwner(string) error { return errors.ErrUnsupported }
func tryLock(*os.File) bool             { return false }
func freeSpace(string) (int64, bool)    { return 0, false }
