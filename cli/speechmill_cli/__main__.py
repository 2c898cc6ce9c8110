from speechmill_cli.main import app

app(prog_name="speechmill")
