package ring

import (
	"fmt"
	"strings"

	"github.com/contrail/contrail/internal/filename"
	"github.com/contrail/contrail/records"
)

// Suffix ends the name of a ring's file, and of its pointer: the small file in
// the trace folder that holds the ring's path.
const Suffix = ".ring"

// DefaultDir is where rings are unless ring_dir says otherwise.
const DefaultDir = "/dev/shm"

const filePrefix = "contrail."

// FileName returns the name of a ring's pointer. The run's random id keeps apart
// processes that had the same pid.
func FileName(info *records.Info) string {
	return fmt.Sprintf("%s.%d.%016x%s", filename.Safe(info.Program), info.PID, info.Run, Suffix)
}

// IsFile reports whether name, in ring_dir, is that of a ring.
func IsFile(name string) bool {
	return strings.HasPrefix(name, filePrefix) && strings.HasSuffix(name, Suffix)
}
