package ring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/contrail/contrail/internal/raw"
)

// A ring's writer holds an exclusive flock on its file. The mapping keeps the
// lock after the descriptor is closed, and the kernel drops it however the
// process ends, so a free lock means a dead writer whatever its pid was.

// Room returns the bytes that a ring may take in dir, which is half of those that
// are free, and whether dir is in memory.
func Room(dir string) (bytes int64, inMemory bool, err error) {
	var st unix.Statfs_t
	if err := unix.Statfs(dir, &st); err != nil {
		return 0, false, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	if st.Blocks == 0 { // a tmpfs without a limit
		return 1 << 62, true, nil
	}
	return int64(st.Bavail) * int64(st.Bsize) / 2, st.Type == unix.TMPFS_MAGIC, nil //nolint:unconvert // Bsize's type varies
}

// Create makes a ring in a new file in dir. All of it is reserved and mapped in,
// so that a probe neither waits for the filesystem nor finds it full.
func Create(dir string, o Options) (r *Ring, err error) {
	path := filepath.Join(dir, filePrefix+FileName(&o.Info))
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: err}
	}
	defer unix.Close(fd)
	defer func() {
		if err != nil {
			os.Remove(path)
			err = fmt.Errorf("make %s: %w", path, err)
		}
	}()
	size := o.Size()
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(fd, unix.LOCK_EX)
	}
	if err != nil {
		return nil, err
	}
	// Writing zeros and then reading a byte in each stretch that the kernel maps at once
	// is as quick as fallocate with MAP_POPULATE, and does not hold the lock on the
	// address space, which the patcher needs meanwhile.
	const stretch = 64 << 10
	zeros := make([]byte, stretch)
	for at := 0; at < size; {
		n, err := unix.Write(fd, zeros[:min(stretch, size-at)])
		if err != nil && !errors.Is(err, unix.EINTR) {
			return nil, err
		}
		at += max(n, 0)
	}
	mem, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	for at := 0; at < size; at += stretch {
		raw.Load(&raw.View[uint64](mem[at:])[0])
	}
	_ = unix.Madvise(mem, unix.MADV_DONTFORK) // or a forked child would keep the lock
	if r, err = format(mem, o); err == nil {
		r.Path = path
	}
	return r, err
}

// Open maps a ring's file for reading, and reports whether its writer is alive.
// The file must belong to the user owner. With claim set, a dead ring is locked
// until Close, so that only one process saves it; to others it looks alive meanwhile.
func Open(path string, owner int, claim bool) (r *Ring, alive bool, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
	}()
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false, err
	}
	defer unix.Close(fd)
	lock := unix.LOCK_SH
	if claim {
		lock = unix.LOCK_EX
	}
	alive = unix.Flock(fd, lock|unix.LOCK_NB) != nil
	if !claim {
		_ = unix.Flock(fd, unix.LOCK_UN)
	}
	var st unix.Stat_t
	switch err := unix.Fstat(fd, &st); {
	case err != nil:
		return nil, alive, err
	case st.Nlink == 0:
		return nil, alive, fs.ErrNotExist // another process has just saved it
	case int(st.Uid) != owner:
		return nil, alive, fmt.Errorf("it belongs to user %d, not %d: %w", st.Uid, owner, fs.ErrPermission)
	case st.Mode&unix.S_IFMT != unix.S_IFREG:
		return nil, alive, ErrNotRing
	case st.Size == 0:
		return nil, alive, ErrEmpty
	}
	mem, err := unix.Mmap(fd, 0, int(st.Size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, alive, err
	}
	if r, err = parse(mem); err != nil {
		_ = unix.Munmap(mem)
		return nil, alive, err
	}
	r.Path = path
	return r, alive, nil
}

func mountNamespace() uint64 {
	var st unix.Stat_t
	_ = unix.Stat("/proc/self/ns/mnt", &st) // 0 if unknown
	return st.Ino
}
