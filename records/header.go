package records

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The newest versions of the two kinds of log.
const (
	MaxFDRVersion   = 5
	MaxBasicVersion = 3
)

// The reasons for which [ParseHeader] refuses a file.
var (
	ErrEmpty   = errors.New("the file is empty")
	ErrForeign = errors.New("not an XRay log")
	ErrNewer   = errors.New("newer than this release reads")
)

// A FormatError describes damage in a log.
type FormatError struct {
	Offset  int64  // of the field, from the start of the file
	Field   string // such as "CustomEvent size"
	Problem string
}

func (e *FormatError) Error() string {
	return fmt.Sprintf("offset %d: %s: %s", e.Offset, e.Field, e.Problem)
}

func damage(offset int, field, format string, args ...any) error {
	return &FormatError{int64(offset), field, fmt.Sprintf(format, args...)}
}

// ParseHeader decodes the header of an FDR or basic-mode log and tells the
// log's byte order.
func ParseHeader(log []byte) (Header, binary.ByteOrder, error) {
	if len(log) == 0 {
		return Header{}, nil, ErrEmpty
	}
	if len(log) < 4 {
		return Header{}, nil, ErrForeign
	}
	// Versions and types are small, which leaves one reading at most.
	var order binary.ByteOrder = binary.LittleEndian
	if log[0] == 0 {
		order = binary.BigEndian
	}
	h := Header{Version: order.Uint16(log), Type: LogType(order.Uint16(log[2:]))}
	const plausible = 31
	if h.Version == 0 || h.Version > plausible || h.Type > TypeFDR {
		return Header{}, nil, ErrForeign
	}
	if len(log) < HeaderSize {
		return Header{}, nil, damage(0, "header", "the file ends after %d of its %d bytes", len(log), HeaderSize)
	}
	flags := order.Uint32(log[4:])
	if order == binary.BigEndian {
		// A big-endian compiler fills bit fields from the top.
		flags |= flags>>31 | flags>>29&2
	}
	h.ConstantTSC, h.NonstopTSC = flags&1 != 0, flags&2 != 0
	h.Frequency = order.Uint64(log[8:])
	copy(h.Free[:], log[16:])

	newer := func(what string, version, limit int) (Header, binary.ByteOrder, error) {
		return Header{}, nil, fmt.Errorf("%s version %d is %w (up to %d); update Contrail", what, version, ErrNewer, limit)
	}
	switch {
	case h.Type == TypeFDR && h.Version > MaxFDRVersion:
		return newer("FDR", int(h.Version), MaxFDRVersion)
	case h.Type == TypeBasic && h.Version > MaxBasicVersion:
		return newer("basic-mode", int(h.Version), MaxBasicVersion)
	case h.Notes() > NotesVersion:
		return newer("Contrail notes", h.Notes(), NotesVersion)
	}
	return h, order, nil
}
