language: en
prompt_name: English
unit: word
folders: [English/British, British_English, British]
