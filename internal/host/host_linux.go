// Package host asks the operating system about the process that Contrail is a guest in.
package host

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Privileged reports whether the program gained rights when it started, through
// set-uid, set-gid or file capabilities. Its environment is then a stranger's.
func Privileged() bool {
	const atSecure = 23
	vector, _ := unix.Auxv()
	for _, pair := range vector {
		if pair[0] == atSecure {
			return pair[1] != 0
		}
	}
	return os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid()
}

// WriteError writes to standard error. Through os.Stderr, a broken pipe there
// would kill the process.
func WriteError(text string) { _, _ = unix.Write(max(int(stderr.Load()), 2), []byte(text)) }

// stderr is where standard error has gone, once Silence has moved it.
var stderr atomic.Int64

// Silence drops what the program writes to standard output and standard error,
// until restore is called. WriteError still gets through.
func Silence() (restore func()) {
	null, err := unix.Open(os.DevNull, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	defer unix.Close(null)
	saved := map[int]int{}
	for _, fd := range []int{1, 2} {
		if kept, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3); err == nil {
			if saved[fd] = kept; fd == 2 {
				stderr.Store(int64(kept))
			}
			_ = unix.Dup3(null, fd, 0) // if it fails, nothing is dropped
		}
	}
	return func() {
		for fd, kept := range saved {
			_ = unix.Dup3(kept, fd, 0) // both are open
		}
	}
}

// ProcessCPU returns the CPU time that the process has used.
func ProcessCPU() time.Duration { return cpu(unix.CLOCK_PROCESS_CPUTIME_ID) }

// ThreadCPU returns the CPU time that the running thread has used.
func ThreadCPU() time.Duration { return cpu(unix.CLOCK_THREAD_CPUTIME_ID) }

func cpu(clock int32) time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(clock, &t) // every kernel that Go runs on has both clocks
	return time.Duration(t.Nano())
}

// Yield lets any thread that waits for this CPU run first.
func Yield() { _, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0) } // it cannot fail

// Signal returns the signal "USR1" or "USR2".
func Signal(name string) os.Signal {
	if name == "USR1" {
		return unix.SIGUSR1
	}
	return unix.SIGUSR2
}

// MemoryLimit returns the lowest limit of the process's control groups, or 0.
// A ring on tmpfs is charged to them.
func MemoryLimit() (limit int64) {
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		root, name := "/sys/fs/cgroup", "memory.max"
		if len(fields) < 3 || fields[1] != "" && fields[1] != "memory" {
			continue
		} else if fields[1] == "memory" {
			root, name = root+"/memory", "memory.limit_in_bytes"
		}
		for dir := filepath.Join("/", fields[2]); ; dir = filepath.Dir(dir) {
			text, _ := os.ReadFile(filepath.Join(root, dir, name))
			if n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && (limit == 0 || n < limit) {
				limit = n
			}
			if dir == "/" {
				break
			}
		}
	}
	return limit
}
