package metrics

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/contrail/contrail/agent"
)

// TextType is the media type of what Text returns.
const TextType = "text/plain; version=0.0.4; charset=utf-8"

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Text returns all metrics in Prometheus's text format. It does without the client
// library, whose import puts /debug/vars on the default mux.
func Text(status *agent.Status, h *Histograms) (text []byte) {
	family := func(name, help, kind string) {
		text = fmt.Appendf(text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	for _, m := range All {
		kind := "gauge"
		if m.IsCounter() {
			kind = "counter"
		}
		family(m.Name, m.Help, kind)
		text = fmt.Appendf(text, "%s %s\n", m.Name, strconv.FormatFloat(m.Value(status), 'f', -1, 64))
	}
	list, omitted := h.Read()
	family(OmittedName, OmittedHelp, "gauge")
	text = fmt.Appendf(text, "%s %d\n", OmittedName, omitted)
	if len(list) > 0 {
		family(DurationName, DurationHelp, "histogram")
	}
	for _, one := range list {
		label := DurationLabel + `="` + labelEscaper.Replace(one.Function) + `"`
		for i, bound := range h.Bounds {
			text = fmt.Appendf(text, "%s_bucket{%s,le=\"%g\"} %d\n", DurationName, label, bound.Seconds(), one.Counts[i])
		}
		text = fmt.Appendf(text, "%s_bucket{%s,le=\"+Inf\"} %d\n%[1]s_sum{%[2]s} %[4]g\n%[1]s_count{%[2]s} %[3]d\n",
			DurationName, label, one.Calls(), one.Seconds)
	}
	return text
}
