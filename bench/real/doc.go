// Package real measures the agent on real servers and libraries. Run it through
// scripts/bench. It is a module of its own, so that its peers stay out of the
// module graph of a service that imports the agent.
package real
