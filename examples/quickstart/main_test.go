package main

func Example() {
	main()
	// Output:
	// finalizers: [backup.example/hold example.com/cleanup] - write again: false
	// names:      web-2-1-metrics-fmebxj4kgmycu
	// labels:     map[team:blue]
	// hashkey:    delete web-2-1-metrics-fmebxj4kgmycu - report my-copy as Cloned
	// ownership:  web-2.1-6d4f-x7k2p belongs to Deployment.apps/shop/web-2.1: true
	// ownership:  debug belongs to Deployment.apps/shop/web-2.1: false
}
