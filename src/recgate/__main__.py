from recgate.cli import main

raise SystemExit(main())
