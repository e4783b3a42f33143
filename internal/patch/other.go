//go:build !linux

package patch

import "errors"

// New refuses to run here, so none of this is reached.

type (
	text  struct{}
	stubs struct{}
)

func openText(uintptr, int) (*text, *stubs, error) { return nil, nil, errors.ErrUnsupported }
func (*text) apply([]edit, bool, func()) error     { return errors.ErrUnsupported }
func (*stubs) Reserve(uintptr) bool                { return false }
func (*stubs) Write(uintptr, []byte)               {}
func (*stubs) commit() error                       { return errors.ErrUnsupported }
