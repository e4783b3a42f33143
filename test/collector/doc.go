// Package collector tests contrail export against the OpenTelemetry Collector's
// OTLP receiver. It is a module of its own, to keep the Collector out of the
// module graph of services that import the agent.
package collector
