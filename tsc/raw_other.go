//go:build !linux

package tsc

import "github.com/contrail/contrail/internal/goruntime"

func rawNanos() int64 { return goruntime.Nanotime() }
