// Hello is the smallest likely host: with the tag agent, it links the agent.
package main

import "fmt"

func main() { fmt.Println("hello") }
