package contrail

import "embed"

// Source holds the source of the agent, for the contrail command to link into
// programs that do not import it. The linker leaves it out of every other program.
// It is here since a package can embed only what lies beneath it.
//
//go:embed go.mod go.sum *.go *.s agent/*.go agent/web/*.go agent/web/internal/metrics/*.go
//go:embed bufferqueue/*.go flush/*.go logwriter/*.go logwriter/*.s records/*.go tsc/*.go tsc/*.s
//go:embed internal/bridge/*.go internal/filename/*.go internal/folder/*.go internal/functab/*.go internal/governor/*.go
//go:embed internal/goruntime/*.go internal/goruntime/*.s internal/history/*.go internal/host/*.go
//go:embed internal/origin/*.go internal/pairing/*.go internal/patch/*.go internal/pattern/*.go internal/plan/*.go
//go:embed internal/raw/*.go internal/raw/*.s internal/ring/*.go internal/salvage/*.go
//go:embed internal/settings/*.go internal/sidecar/*.go internal/trigger/*.go
var Source embed.FS
