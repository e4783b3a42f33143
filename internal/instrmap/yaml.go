package instrmap

import (
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/contrail/contrail/internal/yamltext"
)

func readYAML(r io.Reader) ([]Sled, error) {
	var sleds []Sled
	var document yaml.Node
	err := yaml.NewDecoder(r).Decode(&document)
	if err == nil {
		err = yamltext.Decode(&document, &sleds)
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the map is empty")
	case err != nil:
		return nil, fmt.Errorf("neither an ELF binary nor a YAML map from `extract`: %w", err)
	}
	for i, s := range sleds {
		if s.ID == 0 {
			return nil, fmt.Errorf("sled %d has no id", i+1)
		}
	}
	return sleds, nil
}

// WriteYAML writes the sleds as `llvm-xray extract` does.
func (m *Map) WriteYAML(w io.Writer, withNames bool) {
	fmt.Fprintln(w, "---")
	var name []byte
	for i := range m.Sleds {
		s := &m.Sleds[i]
		if !withNames {
			name = yamltext.Append(name[:0], "")
		} else if i == 0 || s.ID != m.Sleds[i-1].ID {
			name = yamltext.Append(name[:0], m.name(s))
		}
		fmt.Fprintf(w, "- { id: %d, address: 0x%X, function: 0x%X, kind: %s, always-instrument: %t, function-name: %s",
			s.ID, s.Address, s.Function, yamltext.Append(nil, s.Kind), s.AlwaysInstrument, name)
		if s.Version != 0 {
			fmt.Fprintf(w, ", version: %d", s.Version)
		}
		fmt.Fprintln(w, " }")
	}
	fmt.Fprintln(w, "...")
}
