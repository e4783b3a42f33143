package folder

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Owner returns the id of the user who owns a file.
func Owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func (f *Folder) checkOwner(path string) error {
	me := os.Geteuid()
	if link, err := os.Lstat(path); err == nil && link.Mode()&fs.ModeSymlink != 0 && Owner(link) != me && Owner(link) != 0 {
		return fmt.Errorf("%s is a link that user %d made and could point anywhere", path, Owner(link))
	}
	info, err := f.Stat(".")
	if err != nil {
		return err
	}
	// Many systems give each user a group of their own, and a umask that lets it write.
	ownGroup := int(info.Sys().(*syscall.Stat_t).Gid) == me && os.Getegid() == me
	switch mode := info.Mode().Perm(); {
	case Owner(info) != me && Owner(info) != 0:
		return fmt.Errorf("%s belongs to user %d, who could tamper with it; name a folder of user %d's, or one that does not exist yet", path, Owner(info), me)
	case mode&0o002 != 0, mode&0o020 != 0 && !ownGroup:
		return fmt.Errorf("other users can write to %s (mode %04o) and so tamper with it; name a new folder inside it, or run chmod go-w", path, mode)
	}
	return nil
}

func tryLock(file *os.File) bool { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil }

func freeSpace(path string) (bytes int64, known bool) {
	var st unix.Statfs_t
	err := unix.Statfs(path, &st)
	return int64(st.Bavail) * int64(st.Bsize), err == nil && st.Blocks != 0 //nolint:unconvert // Bsize's type varies
}
