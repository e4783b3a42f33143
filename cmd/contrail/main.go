// Contrail reads the traces that its agent writes, and every other XRay log.
// Run "contrail --help" for the commands.
package main

import "os"

func main() { os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
