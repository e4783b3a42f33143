//go:build !linux

package ring

import "errors"

var errLinux = errors.New("rings exist only on Linux; run contrail snapshot there and read its files here")

// Room fails.
func Room(string) (int64, bool, error) { return 0, false, errLinux }

// Create fails.
func Create(string, Options) (*Ring, error) { return nil, errLinux }

// Open fails.
func Open(string, int, bool) (*Ring, bool, error) { return nil, false, errLinux }

func mountNamespace() uint64 { return 0 }
