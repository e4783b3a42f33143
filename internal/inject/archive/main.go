// Archive writes the agent's source, with all that it imports, to standard output as
// a zip file. scripts/release builds that into the contrail command.
package main

import (
	"fmt"
	"os"

	"github.com/contrail/contrail/internal/inject"
)

func main() {
	if err := inject.WriteArchive(os.Stdout, "go", os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "archive:", err)
		os.Exit(1)
	}
}
