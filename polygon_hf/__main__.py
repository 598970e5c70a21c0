from polygon_hf.cli import main

raise SystemExit(main())
