//go:build !linux

package raw

import "errors"

// Map fails: nothing records here.
func Map(int) ([]byte, error) { return nil, errors.New("recording needs Linux") }

// Unmap does nothing.
func Unmap([]byte) {}

func avoidHugePages([]byte) {}
