//go:build agent

package main

import _ "github.com/contrail/contrail/agent"
