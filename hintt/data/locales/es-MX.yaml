language: es
prompt_name: Spanish
unit: word
folders: [Spanish(Mexico), Mexican_Spanish]
