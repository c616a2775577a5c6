"""`chart`: writes a chart from live objects, once the forecast shows that installing it changes nothing."""
