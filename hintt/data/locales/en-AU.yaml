language: en
prompt_name: English
unit: word
folders: [English/Australian, Australian_English, Australian]
