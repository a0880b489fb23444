language: ur
prompt_name: Urdu
unit: word
folders: [Urdu]
